#include "recorder/call.h"

_Thread_local struct rs_open_call rs_open_call;
bool rs_calls_are_recorded;
