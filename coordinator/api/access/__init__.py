"""Who may call what, and how much. Both servers go through `gate.Gate`."""
