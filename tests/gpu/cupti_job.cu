// Small CUDA jobs for test_cupti_cuda.py. The argument names one.
#include <dlfcn.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <thread>

__global__ void spin(unsigned long long ns)
{
	unsigned long long began, now;

	asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(began));
	do
		asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
	while (now - began < ns);
}

__global__ void wait_for(volatile int *flag)
{
	while (!*flag)
		;
}

static void launch(int count, unsigned long long ns, cudaStream_t stream = 0)
{
	for (int i = 0; i < count; i++)
		spin<<<1, 1, 0, stream>>>(ns);
}

static void check(cudaError_t error)
{
	if (error) {
		fprintf(stderr, "%s\n", cudaGetErrorName(error));
		abort();
	}
}

static void synchronize()
{
	check(cudaDeviceSynchronize());
}

static double seconds()
{
	return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch())
		.count();
}

// A pause is long enough for a flush, which must not harm the graph wherever it falls.
static void mixed(int pause)
{
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t replay;
	char *host, *device;

	cudaMallocHost(&host, 4096);
	cudaMalloc(&device, 8192);
	cudaStreamCreate(&stream);
	nvtxRangePushA("outer");
	cudaMemsetAsync(device, 0, 8192, stream);
	cudaMemcpyAsync(device, host, 4096, cudaMemcpyHostToDevice, stream);
	cudaMemcpyAsync(device + 4096, device, 2048, cudaMemcpyDeviceToDevice, stream);
	cudaMemcpyAsync(host, device, 1024, cudaMemcpyDeviceToHost, stream);
	usleep(pause == 0 ? 600000 : 0);
	cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
	launch(3, 1000, stream);
	usleep(pause == 1 ? 600000 : 0);
	check(cudaStreamEndCapture(stream, &graph));
	check(cudaGraphInstantiate(&replay, graph));
	usleep(pause == 2 ? 600000 : 0);
	for (int i = 0; i < 4; i++)
		check(cudaGraphLaunch(replay, stream));
	synchronize();
	nvtxRangePop();
}

// A second context stands in for a second GPU.
static void graph_in_a_second_context()
{
	void *context;
	auto create = (int (*)(void **, unsigned, int))dlsym(dlopen("libcuda.so.1", RTLD_NOW),
							     "cuCtxCreate_v2");

	launch(1, 1000), synchronize();
	if (create(&context, 0, 0))
		abort();
	mixed(0);
}

static void graph_after_a_reset()
{
	launch(1, 1000), synchronize();
	check(cudaDeviceReset());
	mixed(0);
}

// Copies, kernels and graphs in a random order, with pauses in which flushes fall.
static void shuffled()
{
	std::minstd_rand chance(atoi(getenv("SEED")));
	cudaStream_t stream;
	cudaGraph_t graph;
	cudaGraphExec_t replay;
	char *device;
	int kernels = 0;

	cudaMalloc(&device, 8192);
	cudaStreamCreate(&stream);
	for (int turn = 0; turn < 16; turn++) {
		bool is_new = !turn || chance() % 2;
		if (chance() % 2)
			launch(1, 1000, stream), kernels++;
		check(cudaMemcpyAsync(device + 4096, device, 2048, cudaMemcpyDeviceToDevice,
				      stream));
		usleep(!turn || chance() % 2 ? 300000 : 0);
		if (is_new) {
			cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
			launch(3, 1000, stream);
			check(cudaStreamEndCapture(stream, &graph));
			check(cudaGraphInstantiate(&replay, graph));
		}
		check(cudaGraphLaunch(replay, stream)), kernels += 3;
	}
	synchronize();
	printf("%d\n", kernels);
}

// Leaves 100 finished kernels, one that is stuck, and 3 behind it.
static int *get_stuck()
{
	int *flag;

	cudaMallocHost(&flag, sizeof *flag);
	*flag = 1;
	wait_for<<<1, 1>>>(flag); // loads it, which would wait for the GPU later
	launch(99, 1000);
	synchronize();
	*flag = 0;
	wait_for<<<1, 1>>>(flag);
	launch(3, 1000);
	usleep(50000);
	puts("stuck");
	return flag;
}

static void copy_for_ever()
{
	cudaStream_t stream;
	cudaEvent_t event;
	char *device;

	cudaMalloc(&device, 2 << 20);
	cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
	cudaEventCreate(&event);
	for (;;) {
		cudaMemcpyAsync(device, device + (1 << 20), 1 << 20, cudaMemcpyDeviceToDevice,
				stream);
		cudaEventRecord(event, stream);
		while (cudaEventQuery(event) == cudaErrorNotReady)
			;
	}
}

static void busy_exit()
{
	launch(100, 1000);
	synchronize();
	std::thread(copy_for_ever).detach();
	usleep(700000);
}

// The GPU always has work waiting, so no buffer of CUPTI's is ever complete.
static void steady()
{
	cudaEvent_t event;

	cudaEventCreate(&event);
	launch(1, 1000);
	for (int finished = 1;; finished++) {
		cudaEventRecord(event);
		launch(1, 5000000);
		cudaEventSynchronize(event);
		printf("%f %d\n", seconds(), finished);
	}
}

// The host runs far ahead of the GPU. Step n has 10 + n kernels.
static void steps()
{
	synchronize();
	auto step = (void (*)())dlsym(dlopen(getenv("CUDA_INJECTION64_PATH"), RTLD_NOW),
				      "ringside_step");
	for (int number = 0; number < 8; number++) {
		launch(10 + number, 10000000);
		double began = seconds();
		step();
		printf("%f\n", seconds() - began);
	}
	synchronize();
}

static void rival()
{
	void *subscriber;
	void (*ignore)() = [] {};
	auto subscribe = (int (*)(void **, void (*)(), void *))dlsym(
		dlopen(getenv("RINGSIDE_CUPTI"), RTLD_NOW), "cuptiSubscribe");

	printf("%d\n", subscribe(&subscriber, ignore, nullptr));
	launch(10, 1000);
	synchronize();
}

int main(int, char **arguments)
{
	std::map<std::string, std::function<void()>> jobs = {
		{ "pause-before-capture", [] { mixed(0); } },
		{ "pause-in-capture", [] { mixed(1); } },
		{ "pause-after-capture", [] { mixed(2); } },
		{ "second-context", graph_in_a_second_context },
		{ "graph-after-reset", graph_after_a_reset },
		{ "shuffled", shuffled },
		{ "busy-exit", busy_exit },
		{ "steady", steady },
		{ "steps", steps },
		{ "rival", rival },
		{ "burst", [] { launch(500000, 0), synchronize(); } },
		{ "reset",
		  [] {
			  launch(10, 1000), synchronize(), cudaDeviceReset(), launch(5, 1000),
				  synchronize();
		  } },
		{ "stuck-exit", get_stuck },
		{ "stuck", [] { get_stuck(), sleep(20); } },
		{ "unstuck",
		  [] {
			  int *flag = get_stuck();
			  sleep(2), *flag = 1, synchronize();
		  } },
	};

	setlinebuf(stdout);
	jobs.at(arguments[1])();
	printf("leaving %f\n", seconds());
}
