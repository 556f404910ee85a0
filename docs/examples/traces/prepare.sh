gcc -O2 "$EXAMPLES/driver.c" -lsodium -o driver
