// Package docs checks the links of the Markdown pages, and runs their examples in the sandbox.
package docs
