//! Bedrock and Vertex AI.
