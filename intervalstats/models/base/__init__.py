"""What every estimator shares: reading data, prediction, inference, summaries and plots."""
