"""Reading Word and Excel files: only what someone who opens them sees."""
