/* One call of an operator: the arrays that it has borrowed, the results that it has allocated, and
 * the library's part. OPERATOR releases all of it, so a binding just returns when a step fails. */
#ifndef MXKIT_PYTHON_CALL_H
#define MXKIT_PYTHON_CALL_H

#include "borrow.h"

enum { MAX_ARRAYS = 12, MAX_HELD = 32 };

typedef struct call {
    array_ref *arrays, own_arrays[MAX_ARRAYS];
    PyObject **held, *own_held[MAX_HELD];
    int array_count, held_count;
    mxk_device device; /* of the first array borrowed, and so of the results */
    mxk_context context;
    PyThreadState *unlocked;
} call;

/* A binding returns a borrowed reference, such as one from `hold`. */
typedef PyObject *binding(call *c, PyObject *const *args);
PyObject *run_binding(binding *body, Py_ssize_t expected, PyObject *const *args, Py_ssize_t count);

/* Defines py_NAME, which takes `count` positional arguments, around the binding that follows. */
#define OPERATOR(name, count)                                                        \
    static binding bind_##name;                                                      \
    PyObject *py_##name(PyObject *module, PyObject *const *args, Py_ssize_t given) { \
        (void)module;                                                                \
        return run_binding(bind_##name, count, args, given);                         \
    }                                                                                \
    static PyObject *bind_##name(call *c, PyObject *const *args)

/* For a binding that needs more than MAX_ARRAYS or MAX_HELD, before it has any of either. */
bool make_room(call *c, int arrays, int held);

/* Takes over a new reference, or NULL, and keeps it until the call ends. */
PyObject *hold(call *c, PyObject *object);

/* Autograd hears of an array that is written. */
typedef enum access_mode { READ, WRITE } access_mode;
bool borrow(call *c, const char *name, PyObject *array, access_mode mode, mxk_tensor *view);

/* Gives the view fresh memory. Once that is filled, `publish` makes it an array in the framework of
 * the first one borrowed. Both results are held. */
PyObject *allocate(call *c, mxk_tensor *view);
PyObject *publish(call *c, PyObject *result);

/* `allocate` for codes, which become uint8 because every framework has that. */
PyObject *allocate_bytes(call *c, mxk_tensor *view);

static inline bool is_on_cuda(const call *c) { return c->device.type == MXK_DEVICE_CUDA; }

/* A GPU's scratch comes from the framework, which may hold all of its memory. `query` is a call
 * that sets c->context.scratch_bytes. */
#define GIVE_SCRATCH(c, query) (!is_on_cuda(c) || (succeeded(query) && allocate_scratch(c)))
bool allocate_scratch(call *c);

/* Raises the library's message, unless the status is MXK_OK. */
bool succeeded(mxk_status status);

/* Likewise for a library call on about `elements`, made without the GIL if that is many. */
#define RUN(c, elements, library_call) (unlock_for(c, elements), relock_after(c, library_call))
void unlock_for(call *c, int64_t elements);
bool relock_after(call *c, mxk_status status);

/* The context that every call starts from. Only code that holds the GIL may touch it. */
extern mxk_context default_context;

#endif
