void encrypt(void);

int main(void) {
  encrypt();
  return 0;
}
