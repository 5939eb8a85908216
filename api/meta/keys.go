package meta

// graft's own labels and annotations.
const (
	// LabelShard assigns an object to the operator that runs with the same --shard.
	LabelShard = "graft.dev/shard"
	// AnnotationRequiresNodes, set to "false" on a Plugin or preset, installs on a cluster without ready nodes.
	AnnotationRequiresNodes = "graft.dev/requires-nodes"
	// AnnotationMaxUnavailable on a preset limits how many clusters take a change at once.
	AnnotationMaxUnavailable = "graft.dev/max-unavailable"
	// AnnotationAdmittedChange on a Plugin is the change that its preset's staged rollout lets it take.
	AnnotationAdmittedChange = "graft.dev/admitted-change"
	// AnnotationKeepUnmatched, set to "true" on a preset, keeps the release on a cluster that stops matching.
	AnnotationKeepUnmatched = "graft.dev/keep-unmatched"
)
