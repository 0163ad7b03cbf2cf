"""HTTP to a model server: the connection, the stream, and what its errors mean."""
