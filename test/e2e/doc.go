// Package e2e tests the built binaries and the chart against real API servers.
package e2e
