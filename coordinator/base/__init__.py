"""What every layer may use: settings, the clock, logs, metrics and background tasks."""
