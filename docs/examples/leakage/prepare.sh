gcc -O2 "$EXAMPLES"/{cipher,main}.c -o aes
