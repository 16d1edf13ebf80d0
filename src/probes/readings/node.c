/*
 * One rank of a node records its GPUs, ports and pressure: the first to bind a socket's name, and
 * another once that one has gone. A driver may hang its caller, so a helper process makes the
 * calls.
 */
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include "probes/readings/readings.h"
#include "recorder/helper.h"
#include "recorder/identity.h"
#include "recorder/recorder.h"
#include "recorder/settings.h"

enum {
	MOST_MESSAGES = 1024 /* in a round */
};

static struct rs_own_socket claim, helper;
static bool has_asked_for_gpus, has_started;

static bool is_chosen(void)
{
	const char *folder = rs_recorder_folder();
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	if (rs_own_socket_is_open(&claim) || !folder)
		return folder;
	struct rs_path job = rs_path_of("%.*s %s", (int)(strrchr(folder, '/') - folder), folder,
					rs_identity_host().text);
	int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1,
			      "ringside-node-%d-%llx", (int)getuid(),
			      (unsigned long long)rs_checksum(job.text, strlen(job.text)));
	if (rs_own_socket_take(&claim,
			       (int)syscall(SYS_socket, AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)))
		return false;
	if (!syscall(SYS_bind, claim.fd, &address,
		     offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length))
		return true;
	rs_own_socket_close(&claim);
	return false;
}

static struct rs_path pass_on(const char *variable)
{
	return rs_path_of("%s=%s", variable, rs_setting(variable) ? rs_setting(variable) : "");
}

static void start_helper(bool uses_gpu)
{
	struct rs_path libraries = pass_on("LD_LIBRARY_PATH"), sysfs = pass_on("RINGSIDE_SYSFS");
	char *environment[] = { uses_gpu ? RS_HELPER_ROLE "=gpus" : RS_HELPER_ROLE "=ports",
				libraries.text, sysfs.text, NULL };
	struct rs_helper_program program = rs_helper_program();

	rs_own_socket_close(&helper);
	if (program.loader && (uses_gpu || !access(rs_ports_folder().text, F_OK)))
		rs_helper_start(&program, environment, SOCK_SEQPACKET, &helper);
	has_started = true;
	has_asked_for_gpus = uses_gpu;
}

void rs_node_sample(bool uses_gpu)
{
	struct rs_reading_message reading;

	if (!is_chosen())
		return;
	rs_host_sample_node();
	if (!has_started || uses_gpu != has_asked_for_gpus)
		start_helper(uses_gpu);
	if (!rs_own_socket_is_open(&helper))
		return;
	for (int i = 0;
	     i < MOST_MESSAGES && syscall(SYS_recvfrom, helper.fd, &reading, sizeof reading,
					  MSG_DONTWAIT, NULL, NULL) == sizeof reading;
	     i++)
		rs_readings_put(&reading);
}

void rs_node_forget(void)
{
	rs_own_socket_close(&claim);
	rs_own_socket_close(&helper);
	has_started = false;
}
