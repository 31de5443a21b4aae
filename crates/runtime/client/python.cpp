// In a Python process, a call's place is the innermost line of the user's own scripts.

#include <pthread.h>

#include <unordered_map>

#include "channel.h"

// From Python's stable interface. They are null in any other process.
#define PYTHON extern "C" __attribute__((weak))
struct PyObject;
PYTHON int Py_IsInitialized();
PYTHON void* PyGILState_GetThisThreadState();
PYTHON int PyGILState_Ensure();
PYTHON void PyGILState_Release(int);
PYTHON PyObject* PyEval_GetFrame();
PYTHON PyObject* PyFrame_GetBack(PyObject*);
PYTHON PyObject* PyFrame_GetCode(PyObject*);
PYTHON int PyFrame_GetLineNumber(PyObject*);
PYTHON PyObject* PyObject_GetAttrString(PyObject*, const char*);
PYTHON const char* PyUnicode_AsUTF8AndSize(PyObject*, long*);
PYTHON void PyErr_Fetch(PyObject**, PyObject**, PyObject**);
PYTHON void PyErr_Restore(PyObject*, PyObject*, PyObject*);
PYTHON void Py_IncRef(PyObject*);
PYTHON void Py_DecRef(PyObject*);

namespace {

using channel::Word;

// What warpcamp has said of each function's file. Python's global lock guards it, and the functions
// are kept alive so that their addresses stay theirs.
std::unordered_map<PyObject*, Word>* files;

Word file_of(PyObject* code) {
  if (const auto known = files->find(code); known != files->end()) return known->second;
  PyObject* name = PyObject_GetAttrString(code, "co_filename");
  const char* path = name ? PyUnicode_AsUTF8AndSize(name, nullptr) : nullptr;
  const Word file = path ? channel::call(channel::Call::warpcampSourceFile, {Word(path)}, {}) : 0;
  Py_DecRef(name);
  Py_IncRef(code);
  return (*files)[code] = file;
}

channel::Trace trace_python() {
  channel::Trace trace;
  if (channel::is_calling() || !Py_IsInitialized() || !PyGILState_GetThisThreadState())
    return trace;
  const int lock = PyGILState_Ensure();
  // The call may come from a destructor, while an exception is on its way.
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyObject* frame = PyEval_GetFrame();
  Py_IncRef(frame);
  while (frame) {
    PyObject* code = PyFrame_GetCode(frame);
    const Word file = file_of(code);
    if (file) trace.frames[trace.count++] = file | unsigned(PyFrame_GetLineNumber(frame));
    PyObject* caller = file ? nullptr : PyFrame_GetBack(frame);
    Py_DecRef(code);
    Py_DecRef(frame);
    frame = caller;
  }
  PyErr_Restore(type, value, traceback);
  PyGILState_Release(lock);
  return trace;
}

// A forked process has a connection of its own, which knows no file yet.
void forget_files() { files = new std::unordered_map<PyObject*, Word>; }

}  // namespace

EXPORT void warpcampTracePython() {
  forget_files();
  pthread_atfork(nullptr, nullptr, forget_files);
  channel::trace_script = trace_python;
}

// For the package to set Python's clocks by: see channel.h.
EXPORT void* warpcampClock(int is_virtual) {
  return is_virtual ? &channel::virtual_time : &channel::real_time;
}
