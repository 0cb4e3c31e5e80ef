"""What the Kafka source and sink share. Importing the settings does not load the client."""
