#include "shim/slice/catalog.h"

#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "shim/os.h"
#include "shim/slice/image.h"

/* The program may free an image once it is loaded, so we copy it: up to this much in all. */
#define MOST_COPIED_BYTES ((size_t)256 << 20)

struct entry {
    struct entry *next;
    void *handle;
    void *owner; /* the library, if this is an alias; else the handle again */
    CUcontext context;
    struct image image;
    void *copy;
    enum refusal_kind refusal;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry *entries;
static size_t copied_bytes;

static struct entry *find(const void *handle)
{
    struct entry *entry = entries;
    while (entry && entry->handle != handle)
        entry = entry->next;
    return entry;
}

static void forget(const void *handle, CUcontext context)
{
    pthread_mutex_lock(&lock);
    for (struct entry **link = &entries, *entry; (entry = *link);) {
        if (context ? entry->context != context
                    : entry->handle != handle && entry->owner != handle) {
            link = &entry->next;
            continue;
        }
        *link = entry->next;
        copied_bytes -= entry->copy ? entry->image.size : 0;
        free(entry->copy);
        free(entry);
    }
    pthread_mutex_unlock(&lock);
}

void catalog_forget(void *handle)
{
    forget(handle, NULL);
}

void catalog_forget_context(CUcontext context)
{
    forget(NULL, context);
}

static void copy_image(struct entry *entry)
{
    size_t size = entry->image.size;
    bool fits = size <= MOST_COPIED_BYTES - copied_bytes;
    entry->copy = fits ? calloc(1, size + 1) : NULL;
    if (!entry->copy) {
        entry->refusal = fits ? REFUSAL_NO_MEMORY : REFUSAL_TOO_LARGE;
        return;
    }
    entry->image.bytes = memcpy(entry->copy, entry->image.bytes, size);
    copied_bytes += size;
}

static void add(struct entry entry, bool copies)
{
    struct entry *added = malloc(sizeof(*added));
    if (!added)
        return;
    pthread_mutex_lock(&lock);
    *added = entry;
    if (copies)
        copy_image(added);
    added->next = entries;
    entries = added;
    pthread_mutex_unlock(&lock);
}

static int is_read_only_part(struct dl_phdr_info *object, size_t size, void *address)
{
    (void)size;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && !(part->p_flags & PF_W) &&
            (uintptr_t)address - (object->dlpi_addr + part->p_vaddr) < part->p_memsz)
            return true;
    return false;
}

/* A fat binary that nvcc has built into a program or library stays until its code is unloaded. It
 * may be huge, so it is neither copied nor read. */
void catalog_note_image(void *handle, CUcontext context, const void *loaded)
{
    struct entry entry = {.handle = handle, .owner = handle, .context = context};
    catalog_forget(handle);
    if (!image_measure(loaded, &entry.image))
        return;
    bool stays = entry.image.bytes != loaded &&
                 dl_iterate_phdr(is_read_only_part, (void *)entry.image.bytes);
    if (stays || image_has_ptx(entry.image))
        add(entry, !stays);
}

void catalog_note_file(void *handle, CUcontext context, const char *path)
{
    OS_NO_CANCEL;
    struct stat status;
    catalog_forget(handle);
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return;
    size_t size = status.st_size;
    FILE *file = size <= MOST_COPIED_BYTES ? fopen(path, "re") : NULL;
    char *bytes = file ? calloc(1, size + 1) : NULL;
    struct entry entry = {.handle = handle, .owner = handle, .context = context};
    entry.image = (struct image){bytes, size};
    if (size > MOST_COPIED_BYTES)
        entry.refusal = REFUSAL_TOO_LARGE;
    if (entry.refusal ||
        (bytes && fread(bytes, 1, size, file) == size && image_has_ptx(entry.image)))
        add(entry, !entry.refusal);
    free(bytes);
    if (file)
        (void)fclose(file);
}

void catalog_note_alias(CUmodule module, CUcontext context, CUlibrary library)
{
    if (catalog_owner(module) == library)
        return;
    catalog_forget(module);
    add((struct entry){.handle = module, .owner = library, .context = context}, false);
}

void *catalog_owner(void *handle)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = find(handle);
    void *owner = entry ? entry->owner : handle;
    pthread_mutex_unlock(&lock);
    return owner;
}

bool catalog_is_foreign(CUmodule module, CUcontext context)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = find(module);
    bool foreign = entry && entry->context != context;
    pthread_mutex_unlock(&lock);
    return foreign;
}

static bool is_usable(const struct entry *entry, struct refusal *refusal)
{
    *refusal = (struct refusal){.kind = entry ? entry->refusal : REFUSAL_NO_PTX};
    return refusal->kind == REFUSAL_NONE;
}

bool catalog_has_ptx(void *owner, struct refusal *refusal)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = find(owner);
    if (is_usable(entry, refusal) && !image_has_ptx(entry->image))
        refusal->kind = REFUSAL_NO_PTX;
    pthread_mutex_unlock(&lock);
    return refusal->kind == REFUSAL_NONE;
}

/* The caller is launching a kernel of the image, so the program cannot be unloading it. The lock is
 * not held while a decompressor is loaded: a library's constructor may be waiting for it. */
char *catalog_ptx(void *owner, int architecture, struct refusal *refusal)
{
    pthread_mutex_lock(&lock);
    const struct entry *entry = find(owner);
    bool usable = is_usable(entry, refusal);
    struct image image = usable ? entry->image : (struct image){0};
    pthread_mutex_unlock(&lock);
    return usable ? image_ptx(image, architecture, refusal) : NULL;
}
