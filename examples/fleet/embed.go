// Package fleet embeds the example fleet, so that graft-sandbox works outside a checkout.
package fleet

import "embed"

// Files holds the folders garden, hub and charts.
//
//go:embed garden hub all:charts
var Files embed.FS
