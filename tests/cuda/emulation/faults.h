#ifndef MXKIT_TESTS_CUDA_FAULTS_H
#define MXKIT_TESTS_CUDA_FAULTS_H

/* One call of the emulated runtime fails, after that many more; -1 for none. Returns what was left
 * of the last count, which is -1 if its fault came. */
#ifdef __cplusplus
extern "C"
#endif
    int
    emulator_fail_after(int calls);

#endif
