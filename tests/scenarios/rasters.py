"""What the scenarios with rasters share."""

import os
import sys
import warnings
from pathlib import Path

from harness import NEEDS_TOOLS, np

try:
    import rasterio
    from osgeo import gdal, gdal_array, osr
except ImportError as error:
    print(f"{error}. See scripts/install-packages test.")
    sys.exit(1 if NEEDS_TOOLS else 77)

gdal.UseExceptions()
osr.UseExceptions()
gdal.PushErrorHandler("CPLQuietErrorHandler")

__all__ = ["UTM", "gdal", "noise", "opened", "osr", "rasterio", "samples", "save_raster", "system"]
UTM = (500000.0, 30.0, 0.0, 4100000.0, 0.0, -30.0)


def system(text):
    result = osr.SpatialReference()
    result.SetFromUserInput(text)
    result.SetAxisMappingStrategy(osr.OAMS_TRADITIONAL_GIS_ORDER)
    return result


def noise(*shape, dtype="f4"):
    return np.random.default_rng(5).uniform(1, 100, shape).astype(dtype)


def save_raster(
    file, cells, transform=UTM, crs="EPSG:32632", driver="GTiff", options=(), mask=None, **by_band
):
    """Each of `by_band`, such as Scale, is a band's setter. A list has a value for each band."""
    bands = cells.reshape(-1, *cells.shape[-2:])
    code = gdal_array.NumericTypeCodeToGDALTypeCode(bands.dtype)
    raster = gdal.GetDriverByName("MEM").Create("", *bands.shape[:0:-1], len(bands), code)
    if transform:
        raster.SetGeoTransform(transform)
    if crs:
        raster.SetSpatialRef(system(crs))
    for index, values in enumerate(bands):
        band = raster.GetRasterBand(index + 1)
        band.WriteRaster(0, 0, *bands.shape[:0:-1], values.tobytes())
        for name, value in by_band.items():
            getattr(band, f"Set{name}")(value[index] if isinstance(value, list) else value)
    if mask is not None:
        raster.CreateMaskBand(gdal.GMF_PER_DATASET)
        raster.GetRasterBand(1).GetMaskBand().WriteArray(255 * mask.astype("u1"))
    if bands.dtype == "i1" and not hasattr(gdal, "GDT_Int8"):
        options = [*options, "PIXELTYPE=SIGNEDBYTE"]
    gdal.GetDriverByName(driver).CreateCopy(file, raster, options=list(options))


def opened(file):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        return rasterio.open(file)


def samples(case):
    """The folder of files that other people's programs wrote."""
    if "CHUNKRUN_TEST_DATA" not in os.environ:
        case.skipTest("the samples need CHUNKRUN_TEST_DATA")
    return Path(os.environ["CHUNKRUN_TEST_DATA"]) / "rasters"
