"""Scores for the counter and the tracker."""
