cp "$EXAMPLES/small_policy.toml" seqct.toml
