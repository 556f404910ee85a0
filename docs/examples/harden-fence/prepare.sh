cp "$EXAMPLES/cipher.c" aes.c
