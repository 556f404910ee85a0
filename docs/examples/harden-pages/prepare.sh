cp "$EXAMPLES/main.c" .
sed 's/ ^ te0\[key\[i\]\]//' "$EXAMPLES/cipher.c" >cipher.c
