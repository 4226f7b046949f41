"""One reader per artifact format. Readers know nothing of configs or rules, and run nothing."""
