#pragma once

// What the double of CUPTI offers in place of the CUDA runtime.
extern "C" {
/// Loads the injection library, as cuInit does.
void double_init();
/// Enqueues a kernel on the one stream.
void double_launch(int microseconds);
void double_synchronize();
}
