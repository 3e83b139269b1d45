"""Kafka: connections and topics for every program, and the leader's source and publisher."""
