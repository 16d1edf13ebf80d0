/* identity.h - who this process is: its host, its place in the job and its libraries' settings. */
#ifndef RS_RECORDER_IDENTITY_H
#define RS_RECORDER_IDENTITY_H

#include "store/files.h"

/* A folder name that no other process has: HOST-PID-STAMP. Needs the clock's origin. */
struct rs_path rs_identity_name(void);
struct rs_path rs_identity_host(void);
void rs_identity_record(void);
/* Call again once a library has added its configuration files to the environment. */
void rs_identity_record_settings(void);

#endif
