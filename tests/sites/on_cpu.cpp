#include "scenes.cuh"
