gcc -O1 -fno-inline "$EXAMPLES"/{cipher,main}.c -o my_program
