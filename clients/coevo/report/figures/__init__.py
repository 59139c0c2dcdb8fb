"""Figures of tasks, searches and studies, which commands and pages both use."""
