// Package ownership says who wrote a Kubernetes object, or one of its labels,
// annotations and fields, and whether it may be copied.
//
// [Default] and [Load] return a [Catalogue] of known keys and field managers.
// [Catalogue.Inspect] looks at one object and gives a [Verdict] for each key.
// The evidence, strongest first, is what the user configured, the catalogue
// together with managedFields, and kubectl's last-applied record. A key that
// none of them explains is [Unknown], and is treated as a person's.
//
// [Catalogue.Clean] takes a set of objects and returns what people wrote in them.
//
// The package needs no cluster and does no work until it is called. Catalogues
// and inspections are safe for concurrent use.
package ownership
