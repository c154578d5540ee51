"""From rows to people: who is in, with which outcome and which visits."""
