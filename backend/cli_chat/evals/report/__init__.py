"""Reports on a run, a comparison or a replay: one content, as a page or as Markdown."""
