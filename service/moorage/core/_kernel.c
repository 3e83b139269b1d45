/* Runs recorded arithmetic on rows of columns, and finds the best row. It knows no rule.
 *
 * A record is a list of steps, each an operation on the results of earlier steps; the last one is
 * the answer. `columns/recording.py` writes records, and `kernel.py` describes the calls.
 *
 * A result is a double for each row, with 0 and 1 for false and true. An int64 can only be compared
 * or converted. Each step is one IEEE operation in a loop of its own, so it rounds as NumPy does.
 * No Python code runs while the scratch memory is in use, so the interpreter's lock guards it.
 */

#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__FAST_MATH__) || FLT_EVAL_METHOD == 2 || SIZE_MAX != UINT64_MAX
#error "the kernel needs 64 bits, and doubles that round as NumPy's do"
#endif

/* The loader picks the version that the processor can run, so a wheel may move. */
#if defined(__x86_64__) && defined(__GLIBC__) && __has_attribute(target_clones)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

#define BLOCK 256 /* rows at a time: few enough for all results to stay in the nearest cache */
#define MOST_STEPS 4096
#define MOST_CODE (1 << 24)

/* Each operation, with what it takes: a real or a whole result, an array, a number, or nothing.
 * Those from `lowest` on compare rows. */
#define OPERATIONS(X) \
    X(constant, "n-") X(parameter, "n-") X(read, "a-") X(look_up, "ra") X(to_real, "w-") \
    X(add, "rr") X(subtract, "rr") X(multiply, "rr") X(divide, "rr") \
    X(minimum, "rr") X(maximum, "rr") \
    X(absolute, "r-") X(floor, "r-") X(rint, "r-") X(sqrt, "r-") X(log, "r-") \
    X(less, "rr") X(at_most, "rr") X(equal, "rr") X(unequal, "rr") \
    X(whole_less, "ww") X(whole_at_most, "ww") X(whole_equal, "ww") X(whole_unequal, "ww") \
    X(lowest, "r-") X(highest, "r-") X(distinct, "r-") X(count, "--")
#define AS_ENUM(name, takes) OP_##name,
#define AS_ENTRY(name, takes) {#name, takes},
enum { OPERATIONS(AS_ENUM) OP_END };
static const struct { const char *name, *takes; } operations[] = {OPERATIONS(AS_ENTRY)};

typedef uint16_t Total;

typedef struct {
    int op, a, b;   /* `a` and `b` are earlier steps, or else this one */
    int slot;       /* which part of the scratch memory holds its result */
    char uniform;   /* it has one result for all rows, in `number` */
    char whole;     /* its result is an int64 */
    char format;    /* of `array` */
    union { double real; int64_t whole; } number;
    const void *result;
    const void *array;
    Py_ssize_t length; /* of `array`; for a parameter, its place among them */
} Step;

typedef struct {
    PyObject_HEAD
    Step *steps;
    Py_buffer *views; /* one for each step; they keep the arrays alive, and of one size */
    int count, slots;
    int compares_rows;
    Py_ssize_t rows; /* the length of the shortest column */
} Record;

static int refuse(const char *why) {
    PyErr_SetString(PyExc_ValueError, why);
    return -1;
}

/* Takes hold of an array, and returns which of `formats` it has, or -1. */
static int hold(PyObject *array, Py_buffer *view, const char *formats, int flags) {
    if (PyObject_GetBuffer(array, view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | flags) < 0) {
        view->obj = NULL;
        return -1;
    }
    const char *written = view->format ? view->format : "B";
    char format = written[0] == 'l' ? 'q' : written[0];
    Py_ssize_t size = format == '?' ? 1 : format == 'H' ? 2 : 8;
    if (format && !written[1] && strchr(formats, format) && view->itemsize == size &&
        ((uintptr_t)view->buf & (size - 1)) == 0)
        return format;
    PyBuffer_Release(view);
    return refuse("an array is of the wrong type");
}

static void *scratch(size_t bytes) {
    static char *memory;
    static size_t size;
    if (!memory || bytes > size) {
        free(memory);
        if (!(memory = malloc((size = bytes) + 64))) return PyErr_NoMemory();
    }
    return memory + (-(uintptr_t)memory & 63);
}

/* Running a record */

typedef struct {
    Py_ssize_t count;
    const int64_t *positions; /* or NULL for the rows that follow `first` */
    Py_ssize_t first;
    Py_ssize_t feasible;
} Rows;

#define EACH(value) for (Py_ssize_t i = 0; i < n; i++) out[i] = (value)
#define UNARY(type, value) { \
    const type *restrict xs = a->result; \
    for (Py_ssize_t i = 0; i < n; i++) { type x = xs[i]; out[i] = (value); } \
    break; }
#define BINARY(type, value) { \
    const type *restrict xs = a->result, *restrict ys = b->result; \
    if (b->uniform) { \
        type y = *ys; for (Py_ssize_t i = 0; i < n; i++) { type x = xs[i]; out[i] = (value); } \
    } else if (a->uniform) { \
        type x = *xs; for (Py_ssize_t i = 0; i < n; i++) { type y = ys[i]; out[i] = (value); } \
    } else for (Py_ssize_t i = 0; i < n; i++) { type x = xs[i], y = ys[i]; out[i] = (value); } \
    break; }

static inline double clip(double x, double most) {
    x = x > 0 ? x : 0;
    return x < most ? x : most;
}

static double extreme(const double *xs, Py_ssize_t n, double sign) {
    double found = xs[0];
    for (Py_ssize_t i = 1; i < n; i++)
        if (xs[i] * sign > found * sign) found = xs[i];
    return found;
}

static double distinct(const double *codes, Py_ssize_t n) {
    double most = clip(extreme(codes, n, 1), MOST_CODE);
    char *seen = calloc((size_t)most + 1, 1);
    if (!seen) return PyErr_NoMemory(), -1;
    Py_ssize_t found = 0;
    for (Py_ssize_t i = 0; i < n; i++) {
        size_t code = (size_t)clip(codes[i], most);
        found += !seen[code];
        seen[code] = 1;
    }
    free(seen);
    return (double)found;
}

/* Works out every step for one row or more. `memory` has `stride` doubles for each slot. */
VECTORISED static int run(Record *record, Rows rows, double *memory, Py_ssize_t stride) {
    const int64_t *restrict at = rows.positions;
    for (Step *step = record->steps, *end = step + record->count; step < end; step++) {
        if (step->op <= OP_parameter) continue;
        const Step *a = record->steps + step->a, *b = record->steps + step->b;
        double *restrict out = step->uniform ? &step->number.real : memory + step->slot * stride;
        const Py_ssize_t n = step->uniform ? 1 : rows.count, given = a->uniform ? 1 : rows.count;
        step->result = out;
        switch (step->op) {
        case OP_read: {
            const uint8_t *bools = step->array;
            const int64_t *cells = step->array, first = rows.first;
            if (step->format == '?' && at) EACH(bools[at[i]]);
            else if (step->format == '?') EACH(bools[first + i]);
            else if (at) for (Py_ssize_t i = 0; i < n; i++) memcpy(out + i, cells + at[i], 8);
            else step->result = cells + first;
            break;
        }
        case OP_look_up: {
            const double *restrict table = step->array, last = (double)(step->length - 1);
            UNARY(double, table[(Py_ssize_t)clip(x, last)])
        }
        case OP_to_real: UNARY(int64_t, (double)x)
        case OP_add: BINARY(double, x + y)
        case OP_subtract: BINARY(double, x - y)
        case OP_multiply: BINARY(double, x * y)
        case OP_divide: BINARY(double, x / y)
        case OP_minimum: BINARY(double, y < x ? y : x)
        case OP_maximum: BINARY(double, y > x ? y : x)
        case OP_absolute: UNARY(double, fabs(x))
        case OP_floor: UNARY(double, floor(x))
        case OP_rint: UNARY(double, rint(x))
        case OP_sqrt: UNARY(double, sqrt(x))
        case OP_log: UNARY(double, log(x))
        case OP_less: BINARY(double, x < y ? 1.0 : 0.0)
        case OP_at_most: BINARY(double, x <= y ? 1.0 : 0.0)
        case OP_equal: BINARY(double, x == y ? 1.0 : 0.0)
        case OP_unequal: BINARY(double, x != y ? 1.0 : 0.0)
        case OP_whole_less: BINARY(int64_t, x < y ? 1.0 : 0.0)
        case OP_whole_at_most: BINARY(int64_t, x <= y ? 1.0 : 0.0)
        case OP_whole_equal: BINARY(int64_t, x == y ? 1.0 : 0.0)
        case OP_whole_unequal: BINARY(int64_t, x != y ? 1.0 : 0.0)
        case OP_lowest: *out = extreme(a->result, given, -1); break;
        case OP_highest: *out = extreme(a->result, given, 1); break;
        case OP_distinct: if ((*out = distinct(a->result, given)) < 0) return -1; break;
        case OP_count: *out = (double)rows.feasible; break;
        }
    }
    return 0;
}

/* The sum has the whole number in its low bits. Unlike a cast, this is defined for any double. */
static inline Total as_total(double x) {
    union { double real; uint64_t bits; } sum = {x + 0x1p52};
    return (Total)sum.bits;
}

VECTORISED static void store(const Step *answer, Rows rows, Total *restrict totals) {
    const double *restrict xs = answer->result;
    if (rows.positions || answer->uniform)
        for (Py_ssize_t i = 0; i < rows.count; i++)
            totals[rows.positions ? rows.positions[i] : rows.first + i] =
                as_total(xs[answer->uniform ? 0 : i]);
    else
        for (Py_ssize_t i = 0; i < rows.count; i++) totals[rows.first + i] = as_total(xs[i]);
}

/* The first row with the highest total, or -1 if that is 0. Any `members` multiply the totals. */
#define MEMBER(row) (members ? (Total)((unsigned)totals[row] * members[row]) : totals[row])
VECTORISED
static Py_ssize_t first_of_best(const Total *totals, const Total *members, Py_ssize_t n) {
    Total best = 0;
    Py_ssize_t row = -1;
    for (Py_ssize_t first = 0; first < n; first += BLOCK) {
        Py_ssize_t end = first + BLOCK < n ? first + BLOCK : n;
        Total most = 0;
        for (Py_ssize_t i = first; i < end; i++) {
            Total total = MEMBER(i);
            most = total > most ? total : most;
        }
        if (most > best) best = most, row = first;
    }
    while (best && row < n - 1 && MEMBER(row) != best) row++;
    return row;
}

VECTORISED static Py_ssize_t count_feasible(const Total *totals, Py_ssize_t n) {
    Py_ssize_t count = 0;
    for (Py_ssize_t first = 0; first < n; first += UINT16_MAX) {
        Py_ssize_t end = first + UINT16_MAX < n ? first + UINT16_MAX : n;
        Total some = 0;
        for (Py_ssize_t i = first; i < end; i++) some += totals[i] != 0;
        count += some;
    }
    return count;
}

/* The methods of a record, which `kernel.py` describes */

static int set_parameters(Record *record, PyObject *parameters) {
    for (Step *step = record->steps, *end = step + record->count; step < end; step++) {
        if (step->op != OP_parameter) continue;
        PyObject *given = parameters ? PyTuple_GetItem(parameters, step->length) : NULL;
        if (!given || !PyLong_CheckExact(given)) return refuse("a parameter is missing, or no int");
        step->number.whole = PyLong_AsLongLong(given);
        if (step->number.whole == -1 && PyErr_Occurred()) return -1;
    }
    return 0;
}

static double *memory_for_totals(Record *record, Py_ssize_t size) {
    if (record->compares_rows) return refuse("a total cannot depend on other rows"), NULL;
    if (size > record->rows) return refuse("a column is too short"), NULL;
    return scratch(sizeof(double) * BLOCK * record->slots);
}

static int refresh_rows(Record *record, Total *totals, Py_ssize_t size, const Py_buffer *changed) {
    Py_ssize_t count = changed ? changed->len / 8 : size;
    double *memory = memory_for_totals(record, size);
    if (!memory) return -1;
    /* They are copied before they are checked, in case `totals` is the same memory. */
    int64_t positions[BLOCK];
    for (Py_ssize_t first = 0; first < count; first += BLOCK) {
        Py_ssize_t left = count - first;
        Rows rows = {left < BLOCK ? left : BLOCK, changed ? positions : NULL, first};
        for (Py_ssize_t i = 0; changed && i < rows.count; i++) {
            positions[i] = ((const int64_t *)changed->buf)[first + i];
            if (positions[i] < 0 || positions[i] >= size) return refuse("there is no such row");
        }
        if (run(record, rows, memory, BLOCK) < 0) return -1;
        store(record->steps + record->count - 1, rows, totals);
    }
    return 0;
}

static PyObject *refresh(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    Py_buffer totals = {0}, changed = {0};
    PyObject *best = NULL;
    if (given != 3) return refuse("refresh takes totals, rows and parameters"), NULL;
    if (hold(args[0], &totals, "H", PyBUF_WRITABLE) >= 0 &&
        (args[1] == Py_None || hold(args[1], &changed, "q", 0) >= 0) &&
        set_parameters((Record *)self, args[2]) >= 0 &&
        refresh_rows((Record *)self, totals.buf, totals.len / 2,
                     changed.obj ? &changed : NULL) >= 0)
        best = PyLong_FromSsize_t(first_of_best(totals.buf, NULL, totals.len / 2));
    PyBuffer_Release(&totals);
    PyBuffer_Release(&changed);
    return best;
}

typedef struct { Py_ssize_t row; Total total; } Best;

static int judge(Record *record, Rows rows, double *memory, Best *best) {
    if (run(record, rows, memory, BLOCK) < 0) return -1;
    const Step *answer = record->steps + record->count - 1;
    for (Py_ssize_t i = 0; i < rows.count; i++) {
        Total total = as_total(((const double *)answer->result)[answer->uniform ? 0 : i]);
        if (total + (rows.positions[i] < best->row) > best->total)
            *best = (Best){rows.positions[i], total};
    }
    return 0;
}

/* The row with the highest ceiling is judged first, then only those that might beat the best. */
VECTORISED static int search(Record *record, const Total *ceilings, Py_ssize_t size, Best *best) {
    enum { GROUP = 16, BATCH = 48 };
    double *memory = memory_for_totals(record, size);
    int64_t positions[BATCH + GROUP] = {first_of_best(ceilings, NULL, size)};
    Rows rows = {positions[0] >= 0, positions};
    if (!memory || (rows.count && judge(record, rows, memory, best) < 0)) return -1;
    rows.count = 0;
    for (Py_ssize_t first = 0; first < size; first += GROUP) {
        Total tied = first < best->row, to_beat = best->total - tied, some = size - first < GROUP;
        if (!some)
            for (int i = 0; i < GROUP; i++) some |= ceilings[first + i] > to_beat;
        for (Py_ssize_t row = first; some && row < first + GROUP && row < size; row++) {
            positions[rows.count] = row;
            rows.count += ceilings[row] > to_beat;
        }
        if (rows.count >= BATCH || (rows.count && first + GROUP >= size)) {
            if (judge(record, rows, memory, best) < 0) return -1;
            rows.count = 0;
        }
    }
    return 0;
}

static PyObject *best_under(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    Py_buffer ceilings = {0};
    Best best = {-1, 0};
    if (given != 2) return refuse("best_under takes ceilings and parameters"), NULL;
    int failed = hold(args[0], &ceilings, "H", 0) < 0 ||
                 set_parameters((Record *)self, args[1]) < 0 ||
                 search((Record *)self, ceilings.buf, ceilings.len / 2, &best) < 0;
    PyBuffer_Release(&ceilings);
    return failed ? NULL : PyLong_FromSsize_t(best.row);
}

/* Lists the rows that `Contenders` would, and returns how many, or -1. It spoils `left`. */
static Py_ssize_t contenders(Total *left, Py_ssize_t size, const Py_buffer *cells,
                             PyObject *exceptions, int64_t *positions, Py_ssize_t room) {
    Py_ssize_t count = 0, listed = PyList_Size(exceptions);
    for (Py_ssize_t i = 0; i < listed; i++) {
        Py_ssize_t row = PyLong_AsSsize_t(PyList_GetItem(exceptions, i));
        if (row < 0 || row >= size) return refuse("there is no such row");
        if (left[row] && count < room) positions[count++] = row;
        left[row] = 0;
    }
    for (Py_ssize_t first = 0; first + size <= cells->len / 2 && count < room; first += size) {
        Py_ssize_t row = first_of_best(left, (const Total *)cells->buf + first, size);
        if (row >= 0) positions[count++] = row;
    }
    return count;
}

static PyObject *choose_row(Record *record, const Total *totals, Py_ssize_t size,
                            const Py_buffer *cells, PyObject *exceptions) {
    if (size > record->rows) return refuse("a column is too short"), NULL;
    Rows rows = {.feasible = count_feasible(totals, size)};
    if (!rows.feasible) return PyLong_FromLong(-1);
    Py_ssize_t room = cells ? PyList_Size(exceptions) + cells->len / 2 / size : rows.feasible;
    Py_ssize_t stride = (room + 7) / 8 * 8;
    double *memory = scratch(sizeof(double) * stride * (record->slots + 1) + sizeof(Total) * size);
    if (!memory) return NULL;
    int64_t *positions = (int64_t *)(memory + stride * record->slots);
    if (cells) {
        Total *left = memcpy(positions + stride, totals, sizeof(Total) * size);
        rows.count = contenders(left, size, cells, exceptions, positions, room);
        if (rows.count < 0) return NULL;
    } else
        for (Py_ssize_t row = 0; row < size && rows.count < room; row++)
            if (totals[row]) positions[rows.count++] = row;
    if (!rows.count) return refuse("a feasible row is in no cell"), NULL;
    rows.positions = positions;
    if (run(record, rows, memory, stride) < 0) return NULL;

    const Step *answer = record->steps + record->count - 1;
    int64_t best = positions[0];
    double most = -INFINITY;
    for (Py_ssize_t i = 0; i < rows.count; i++) {
        int64_t row = positions[i];
        double total = totals[row] + ((const double *)answer->result)[answer->uniform ? 0 : i];
        if (total > most || (total == most && row < best)) most = total, best = row;
    }
    return PyLong_FromLongLong(best);
}

static PyObject *choose(PyObject *self, PyObject *const *args, Py_ssize_t given) {
    Py_buffer totals = {0}, cells = {0};
    PyObject *best = NULL;
    if (given != 3 || !PyList_Check(args[2]))
        return refuse("choose takes totals, cells and a list of exceptions"), NULL;
    if (hold(args[0], &totals, "H", 0) >= 0 &&
        (args[1] == Py_None || hold(args[1], &cells, "H", 0) >= 0) &&
        set_parameters((Record *)self, NULL) >= 0)
        best = choose_row((Record *)self, totals.buf, totals.len / 2,
                          cells.obj ? &cells : NULL, args[2]);
    PyBuffer_Release(&totals);
    PyBuffer_Release(&cells);
    return best;
}

/* Making a record. All that `run` takes on trust is checked here. */

static int take_array(Record *record, int index, PyObject *array) {
    Step *step = record->steps + index;
    Py_buffer *view = record->views + index;
    int format = hold(array, view, step->op == OP_read ? "dq?" : "d", 0);
    if (format < 0) return -1;
    step->format = (char)format;
    step->whole = format == 'q';
    step->array = view->buf;
    step->length = view->len / view->itemsize;
    if (step->op != OP_read) return step->length ? 0 : refuse("a table is empty");
    step->uniform = 0;
    if (step->length < record->rows) record->rows = step->length;
    return 0;
}

static int take_number(Step *step, PyObject *number) {
    step->result = &step->number;
    step->whole = step->op == OP_parameter || !PyFloat_Check(number);
    if (step->whole) step->length = step->number.whole = PyLong_AsLongLong(number);
    else step->number.real = PyFloat_AsDouble(number);
    return PyErr_Occurred() ? -1 : 0;
}

static int take_step(Record *record, int index, PyObject *written) {
    Step *step = record->steps + index;
    PyObject *operands[2] = {Py_None, Py_None};
    if (!PyArg_ParseTuple(written, "i|OO", &step->op, operands, operands + 1)) return -1;
    if (step->op < 0 || step->op >= OP_END) return refuse("there is no such operation");
    step->a = step->b = index;
    step->uniform = 1;
    for (int side = 0; side < 2; side++) {
        char takes = operations[step->op].takes[side];
        if (takes == 'a' && take_array(record, index, operands[side]) < 0) return -1;
        if (takes == 'n' && take_number(step, operands[side]) < 0) return -1;
        if (takes != 'r' && takes != 'w') continue;
        long earlier = PyLong_AsLong(operands[side]);
        if (earlier < 0 || earlier >= index) return refuse("an operand is no earlier step");
        if (record->steps[earlier].whole != (takes == 'w'))
            return refuse("an operand is of the wrong type");
        *(side ? &step->b : &step->a) = (int)earlier;
        step->uniform &= record->steps[earlier].uniform;
    }
    if (step->op >= OP_lowest) record->compares_rows = step->uniform = 1;
    return 0;
}

/* A slot is used again once its result has been read for the last time. */
static void assign_slots(Record *record) {
    short last_read[MOST_STEPS], spare[MOST_STEPS];
    int spares = 0;
    Step *steps = record->steps;
    for (int i = 0; i < record->count; i++)
        last_read[i] = last_read[steps[i].a] = last_read[steps[i].b] = (short)i;
    for (int i = 0; i < record->count; i++) {
        int a = steps[i].a, b = steps[i].b;
        if (!steps[i].uniform) steps[i].slot = spares ? spare[--spares] : record->slots++;
        if (a != i && !steps[a].uniform && last_read[a] == i)
            spare[spares++] = (short)steps[a].slot;
        if (b != i && b != a && !steps[b].uniform && last_read[b] == i)
            spare[spares++] = (short)steps[b].slot;
    }
}

static int take_steps(Record *record, PyObject *steps) {
    Py_ssize_t count = PyTuple_Size(steps);
    if (count < 1 || count > MOST_STEPS) return refuse("a record has no steps, or too many");
    record->steps = calloc(count, sizeof(Step));
    record->views = calloc(count, sizeof(Py_buffer));
    if (!record->steps || !record->views) return PyErr_NoMemory(), -1;
    record->count = (int)count;
    record->rows = PY_SSIZE_T_MAX;
    for (int i = 0; i < count; i++)
        if (take_step(record, i, PyTuple_GetItem(steps, i)) < 0) return -1;
    if (record->steps[count - 1].whole) return refuse("the answer is of the wrong type");
    assign_slots(record);
    return 0;
}

static PyObject *new_record(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyObject *steps, *self;
    if (!PyArg_ParseTuple(args, "O!", &PyTuple_Type, &steps)) return NULL;
    self = PyType_GenericAlloc(type, 0);
    if (self && take_steps((Record *)self, steps) < 0) Py_CLEAR(self);
    return self;
}

static void free_record(PyObject *self) {
    Record *record = (Record *)self;
    PyObject *type = (PyObject *)Py_TYPE(self);
    for (int i = 0; i < record->count; i++) PyBuffer_Release(record->views + i);
    free(record->steps);
    free(record->views);
    PyObject_Free(self);
    Py_DECREF(type);
}

static PyObject *nbytes(PyObject *self, void *unused) {
    return PyLong_FromSize_t(((Record *)self)->count * (sizeof(Step) + sizeof(Py_buffer)));
}

static PyMethodDef methods[] = {
    {"refresh", (PyCFunction)(void (*)(void))refresh, METH_FASTCALL},
    {"best_under", (PyCFunction)(void (*)(void))best_under, METH_FASTCALL},
    {"choose", (PyCFunction)(void (*)(void))choose, METH_FASTCALL},
    {NULL},
};
static PyGetSetDef properties[] = {{"nbytes", nbytes}, {NULL}};
static PyType_Slot slots[] = {
    {Py_tp_new, new_record}, {Py_tp_dealloc, free_record},
    {Py_tp_methods, methods}, {Py_tp_getset, properties}, {0},
};
static PyType_Spec spec = {
    "moorage.core._kernel.Record", sizeof(Record), 0, Py_TPFLAGS_DEFAULT, slots,
};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "moorage.core._kernel", NULL, -1};

PyMODINIT_FUNC PyInit__kernel(void) {
    PyObject *module = PyModule_Create(&definition), *type = module ? PyType_FromSpec(&spec) : NULL;
    int failed = !type || PyModule_AddObjectRef(module, "Record", type) < 0;
    for (int op = 0; op < OP_END && !failed; op++)
        failed = PyModule_AddIntConstant(module, operations[op].name, op) < 0;
    Py_XDECREF(type);
    if (failed) Py_CLEAR(module);
    return module;
}
