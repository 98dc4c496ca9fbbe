"""Synthetic exams and cohorts, made with the forward models that the fits use."""
