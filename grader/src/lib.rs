//! A grader for CUDA assignments on Hopper GPUs.
