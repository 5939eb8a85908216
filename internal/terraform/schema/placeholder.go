package schema

import "strings"

// Terraform marks sensitive values by their place, and never tells a provider which they are. So drift
// goes into state in a form that leaves each configured value where it was.
const (
	// Hidden stands in state for a drifted value that may be secret, so that no plan shows it.
	Hidden = "(changed outside Terraform)"
	// Moved follows the name of a list's item that has another place in the object.
	Moved = " (moved outside Terraform)"
)

// Unmoved returns a value without the mark Moved.
func Unmoved(v any) any {
	if text, isText := v.(string); isText {
		return strings.TrimSuffix(text, Moved)
	}
	return v
}

// Conceal returns live as it goes into state in place of configured. A text that repeats one from another
// place in around is Hidden.
func Conceal(live, configured, around any) any {
	switch live := live.(type) {
	case []any:
		items, was := make([]any, len(live)), As[[]any](configured)
		for i := range live {
			var before any
			if i < len(was) {
				before = was[i]
			}
			items[i] = Conceal(live[i], before, around)
		}
		return items
	case Values:
		fields := make(Values, len(live))
		for name, field := range live {
			fields[name] = Conceal(field, Get(configured, name), around)
		}
		return fields
	case string:
		if configured = Plain(configured); live != configured && repeats(live, configured, around) {
			return Hidden
		}
	}
	return live
}

// repeats reports whether text is, or quotes, a text in around other than own.
func repeats(text string, own, around any) bool {
	// A shorter text is part of another by chance.
	const shortestQuote = 6
	switch around := Plain(around).(type) {
	case []any:
		for _, item := range around {
			if repeats(text, own, item) {
				return true
			}
		}
	case Values:
		for _, field := range around {
			if repeats(text, own, field) {
				return true
			}
		}
	case string:
		return around != "" && around != own && (text == around || (len(around) >= shortestQuote && strings.Contains(text, around)))
	}
	return false
}
