"""The controller's answers for people, on the operator's machine: in a terminal and on a page."""
