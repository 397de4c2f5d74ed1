"""`acp:COMMAND`: an agent in a child process, spoken to in the Agent Client Protocol."""
