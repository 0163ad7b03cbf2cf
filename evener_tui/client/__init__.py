"""A client's side of a session: the conversation, the outbox, drafts and history. No Textual."""
