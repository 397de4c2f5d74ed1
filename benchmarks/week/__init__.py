"""The cost of the report, the queue, the leads and the inbox, as a store grows."""
