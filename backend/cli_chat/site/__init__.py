"""The site folder: its configuration, pages, skills, examples and prompts."""
