package v1

// The 1Password operator's keys.
const (
	// AnnotationItemPath asks for an item on a Deployment. On a Secret it is the synced item's path, as ids.
	AnnotationItemPath = "operator.1password.io/item-path"
	// AnnotationItemName on a Deployment names the Secret to make.
	AnnotationItemName = "operator.1password.io/item-name"
	// AnnotationItemVersion on a Secret is the version of the item that it holds.
	AnnotationItemVersion = "operator.1password.io/item-version"
	// AnnotationAutoRestart says whether workloads roll when a Secret's data changes.
	AnnotationAutoRestart = "operator.1password.io/auto-restart"
	// AnnotationLastRestarted is set on a pod template to roll its workload.
	AnnotationLastRestarted = "operator.1password.io/last-restarted"
	// TagIgnore on an item makes existing Secrets keep their data.
	TagIgnore = "operator.1password.io:ignore-secret"
	// Finalizer is the 1Password operator's. graft only removes it.
	Finalizer = "onepassword.com/finalizer.secret"
)

// graft's own keys.
const (
	// AnnotationSyncRequest, on a OnePasswordItem or an annotated Deployment, asks for a sync whenever its value changes.
	AnnotationSyncRequest = "graft.dev/sync-request"
	// AnnotationSynced on a Secret records the names of the keys that came from the item.
	AnnotationSynced = "graft.dev/synced"
	// AnnotationPendingRollouts on a Secret stamps data that workloads have yet to roll for.
	AnnotationPendingRollouts = "graft.dev/pending-rollouts"
)

// Reasons of the Ready condition.
const (
	ReasonSynced       = "Synced"
	ReasonIgnored      = "Ignored"
	ReasonInvalidSpec  = "InvalidSpec"
	ReasonItemNotFound = "ItemNotFound"
	ReasonInvalidItem  = "InvalidItem"
	ReasonTooLarge     = "SecretTooLarge"
	ReasonNameTaken    = "SecretNameTaken"
	ReasonTypeChanged  = "SecretTypeChanged"
	ReasonUnavailable  = "BackendUnavailable"
	ReasonRateLimited  = "RateLimited"
	ReasonWriteFailed  = "WriteFailed"
)
