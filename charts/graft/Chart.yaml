apiVersion: v2
name: graft
description: graft's operator, for Gardener onboarding, a hub of clusters with Helm add-ons, and Secrets from 1Password
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
