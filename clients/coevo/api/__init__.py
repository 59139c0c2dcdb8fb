"""The functions behind `import coevo`. The commands call them too."""
