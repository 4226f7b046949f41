"""The rules, a module per topic. docs/architecture.md says how to add one."""
