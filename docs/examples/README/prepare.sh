cp "$EXAMPLES/driver.c" .  # It uses libsodium.
