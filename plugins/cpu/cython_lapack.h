// The types of what scipy.linalg.cython_lapack exports, for which SciPy has no C header.

#ifndef PLUGINS_CPU_CYTHON_LAPACK_H_
#define PLUGINS_CPU_CYTHON_LAPACK_H_

extern "C" {

void sgetrf(int* m, int* n, float* a, int* lda, int* ipiv, int* info);
void dgetrf(int* m, int* n, double* a, int* lda, int* ipiv, int* info);
void ssyevd(char* jobz, char* uplo, int* n, float* a, int* lda, float* w, float* work, int* lwork,
            int* iwork, int* liwork, int* info);
void dsyevd(char* jobz, char* uplo, int* n, double* a, int* lda, double* w, double* work,
            int* lwork, int* iwork, int* liwork, int* info);
}

#endif  // PLUGINS_CPU_CYTHON_LAPACK_H_
