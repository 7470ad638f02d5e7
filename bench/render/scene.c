#include "bench/render/scene.h"

#define EGL_NO_X11
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/glcorearb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A GPU preempts between pixels, so there are many and each is short, as in a real frame. */
enum { SIDE = 1024, SOFTWARE_SIDE = 64, MAX_DEVICES = 32 };

static const char VERTEX_SHADER[] =
    "#version 330 core\n"
    "void main() {\n"
    "    gl_Position = vec4((gl_VertexID & 1) * 4 - 1, (gl_VertexID & 2) * 2 - 1, 0, 1);\n"
    "}\n";

static const char FRAGMENT_SHADER[] = "#version 330 core\n"
                                      "uniform int loops;\n"
                                      "out vec4 colour;\n"
                                      "void main() {\n"
                                      "    vec2 z = gl_FragCoord.xy * 0.001;\n"
                                      "    for (int i = 0; i < loops; i++)\n"
                                      "        z = fract(z.yx * z + 0.37);\n"
                                      "    colour = vec4(z, 0, 1);\n"
                                      "}\n";

static GLint loops_uniform;

static _Noreturn void fail(const char *what, const char *why)
{
    fprintf(stderr, "renderer: %s: %s\n", what, why);
    exit(1);
}

static void check_egl(bool succeeded, const char *call)
{
    char code[32];

    if (succeeded)
        return;
    snprintf(code, sizeof code, "EGL error %#x", eglGetError());
    fail(call, code);
}

static bool is_software(EGLDeviceEXT device)
{
    PFNEGLQUERYDEVICESTRINGEXTPROC query =
        (PFNEGLQUERYDEVICESTRINGEXTPROC)eglGetProcAddress("eglQueryDeviceStringEXT");
    const char *extensions = query ? query(device, EGL_EXTENSIONS) : NULL;

    return extensions && strstr(extensions, "EGL_MESA_device_software");
}

static bool is_first_cuda_device(EGLDeviceEXT device)
{
    PFNEGLQUERYDEVICEATTRIBEXTPROC query =
        (PFNEGLQUERYDEVICEATTRIBEXTPROC)eglGetProcAddress("eglQueryDeviceAttribEXT");
    EGLAttrib ordinal = -1;

    return query && query(device, EGL_CUDA_DEVICE_NV, &ordinal) && ordinal == 0;
}

/* Of several cards, it must be the one that the jobs run on. */
static EGLDeviceEXT find_device(bool software)
{
    PFNEGLQUERYDEVICESEXTPROC query =
        (PFNEGLQUERYDEVICESEXTPROC)eglGetProcAddress("eglQueryDevicesEXT");
    EGLDeviceEXT devices[MAX_DEVICES], found = NULL;
    EGLint count = 0;

    if (!query || !query(MAX_DEVICES, devices, &count))
        count = 0;
    for (int i = 0; i < count; i++)
        if (is_software(devices[i]) == software && (!found || is_first_cuda_device(devices[i])))
            found = devices[i];
    if (!found)
        fail(software ? "EGL has no software device" : "EGL has no NVIDIA device",
             "install its driver, or name the driver's file in __EGL_VENDOR_LIBRARY_FILENAMES");
    return found;
}

static void make_context(EGLDeviceEXT device)
{
    static const EGLint wanted[] = {EGL_SURFACE_TYPE, EGL_PBUFFER_BIT, EGL_RENDERABLE_TYPE,
                                    EGL_OPENGL_BIT, EGL_NONE};
    static const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_CONTEXT_MINOR_VERSION, 3,
                                     EGL_NONE};
    PFNEGLGETPLATFORMDISPLAYEXTPROC get_display =
        (PFNEGLGETPLATFORMDISPLAYEXTPROC)eglGetProcAddress("eglGetPlatformDisplayEXT");
    EGLDisplay display = get_display ? get_display(EGL_PLATFORM_DEVICE_EXT, device, NULL) : NULL;
    EGLConfig config = NULL;
    EGLint count = 0;

    check_egl(eglInitialize(display, NULL, NULL), "eglInitialize");
    check_egl(eglBindAPI(EGL_OPENGL_API), "eglBindAPI");
    check_egl(eglChooseConfig(display, wanted, &config, 1, &count) && count, "eglChooseConfig");
    EGLContext context = eglCreateContext(display, config, EGL_NO_CONTEXT, version);
    check_egl(context != EGL_NO_CONTEXT, "eglCreateContext");
    check_egl(eglMakeCurrent(display, EGL_NO_SURFACE, EGL_NO_SURFACE, context), "eglMakeCurrent");
}

static void make_framebuffer(int side)
{
    GLuint framebuffer, colour;

    glGenRenderbuffers(1, &colour);
    glBindRenderbuffer(GL_RENDERBUFFER, colour);
    glRenderbufferStorage(GL_RENDERBUFFER, GL_RGBA8, side, side);
    glGenFramebuffers(1, &framebuffer);
    glBindFramebuffer(GL_FRAMEBUFFER, framebuffer);
    glFramebufferRenderbuffer(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_RENDERBUFFER, colour);
    if (glCheckFramebufferStatus(GL_FRAMEBUFFER) != GL_FRAMEBUFFER_COMPLETE)
        fail("the framebuffer", "incomplete");
    glViewport(0, 0, side, side);
}

static void attach_shader(GLuint program, GLenum stage, const char *source)
{
    GLuint shader = glCreateShader(stage);

    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static void make_program(void)
{
    GLuint program = glCreateProgram(), vertices;
    GLint linked = 0;

    attach_shader(program, GL_VERTEX_SHADER, VERTEX_SHADER);
    attach_shader(program, GL_FRAGMENT_SHADER, FRAGMENT_SHADER);
    glLinkProgram(program);
    glGetProgramiv(program, GL_LINK_STATUS, &linked);
    if (!linked) {
        char log[1024] = "";

        glGetProgramInfoLog(program, sizeof log, NULL, log);
        fail("the shaders", log);
    }
    glUseProgram(program);
    loops_uniform = glGetUniformLocation(program, "loops");
    /* The core profile draws nothing without one, though the triangle needs no data. */
    glGenVertexArrays(1, &vertices);
    glBindVertexArray(vertices);
}

void scene_open(bool software)
{
    make_context(find_device(software));
    const char *vendor = (const char *)glGetString(GL_VENDOR);
    if (!software && !(vendor && strstr(vendor, "NVIDIA")))
        fail("EGL's device is not NVIDIA's", vendor ? vendor : "it names no vendor");
    make_framebuffer(software ? SOFTWARE_SIDE : SIDE);
    make_program();
    fprintf(stderr, "renderer: drawing on %s\n", glGetString(GL_RENDERER));
}

void scene_draw(int loops)
{
    glUniform1i(loops_uniform, loops);
    glDrawArrays(GL_TRIANGLES, 0, 3);
    glFinish();
    if (glGetError() != GL_NO_ERROR)
        fail("drawing", "OpenGL reported an error");
}
