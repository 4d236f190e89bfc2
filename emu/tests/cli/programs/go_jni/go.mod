module jni

go 1.19
