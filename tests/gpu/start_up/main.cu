extern "C" int planted_run();

int main() { return planted_run(); }
