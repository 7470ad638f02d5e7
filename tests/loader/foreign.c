/* Not the driver, though its names look like the driver's or are the same. */
#define EXPORT(name)                                                                               \
    const char *name(void);                                                                        \
    const char *name(void)                                                                         \
    {                                                                                              \
        return #name;                                                                              \
    }

EXPORT(cudnnCreate)
EXPORT(cuLaunchKernel)
EXPORT(cuGetProcAddress)
