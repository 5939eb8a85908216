// Package secrets embeds the 1Password example, so that graft-sandbox works outside a checkout.
package secrets

import _ "embed" // For the directives below.

// Manifests are for the cluster.
//
//go:embed shop.yaml
var Manifests []byte

// Vault is what the stand-in for Connect serves.
//
//go:embed standin/vault.json
var Vault []byte
