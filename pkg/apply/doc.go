// Package apply writes Kubernetes objects without touching what others own.
//
// It follows five rules:
//
//  1. It sends only the fields of an [Intent], by server-side apply under the caller's field manager.
//     A field that leaves the intent leaves the object. Other managers' fields stay.
//  2. It decides from the object that the caller already has, from a cache or a list. Equal values and
//     equal ownership mean no request. A write that is meant to create fails if the name is taken.
//  3. A conflict is a [*ConflictError] that names the field, its owner and the remedy.
//  4. An [Adoption] takes over a predecessor's fields in place, so that stale keys can go.
//     No object is ever deleted in order to recreate it.
//  5. Each write returns a [Change], in which a Secret's values are masked.
//
// Planning needs no schema: the live object's managedFields already say which lists have keys
// and which values are atomic. A cache that feeds this package must therefore keep managedFields.
package apply
