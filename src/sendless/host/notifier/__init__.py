"""The notifier: runs the site's `notify` command when a request waits for a person."""
