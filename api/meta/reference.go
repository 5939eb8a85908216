package meta

// SecretKeyReference names one key of a Secret in the referring object's namespace.
type SecretKeyReference struct {
	// Name of the Secret.
	Name string `json:"name"`
	// Key in the Secret's data.
	Key string `json:"key"`
}

// IsSet reports whether the reference names both a Secret and a key.
func (r *SecretKeyReference) IsSet() bool { return r != nil && r.Name != "" && r.Key != "" }
