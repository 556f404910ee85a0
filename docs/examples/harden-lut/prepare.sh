cp "$EXAMPLES/cipher.c" aes.c
cp "$EXAMPLES/main.c" .
